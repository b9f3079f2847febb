import zipfile

import psutil

from inview.ingest.files.log_files import unpack


def test_many_archives_do_not_stay_open_and_one_that_is_being_read_does(tmp_path):
    def open_archives():
        return [file.path for file in psutil.Process().open_files() if tmp_path.name in file.path]

    members = []
    for number in range(5):
        with zipfile.ZipFile(tmp_path / f"{number}.zip", "w") as archive:
            archive.writestr("log.jsonl", f"content {number}")
        members += unpack(tmp_path / f"{number}.zip", f"{number}.zip")
    assert len(open_archives()) == 1
    with members[0].open() as first, members[1].open() as second:
        assert (first.read(), second.read()) == (b"content 0", b"content 1")
    del members, first, second
    assert open_archives() == []
