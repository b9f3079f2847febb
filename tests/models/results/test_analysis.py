"""What an analysis shares with others, and what it leaves behind."""

import gc
import tracemalloc

from inview.models.results import analysis as analysis_module

from logs import conversation, shell


def test_no_command_result_or_reply_is_kept_after_its_analysis(analyse):
    def audit(filler):
        use = shell(f"python bill.py <<EOF\n{filler}\nEOF", f"fees.py\n{filler}")
        assert analyse(conversation(use, reply=f"`fees.py` sets `LATE_FEE`.\n{filler}")).judgements

    audit("word")
    tracemalloc.start()
    try:
        audit("word " * 6000)
        audit("word")
        gc.collect()
        largest = max(allocation.size for allocation in tracemalloc.take_snapshot().traces)
    finally:
        tracemalloc.stop()
    assert largest < 25_000


def test_limits_can_be_changed_while_another_thread_adds_a_result(analyse, monkeypatch):
    analysis = analyse(conversation(reply="Done."))

    class Interrupting(tuple):
        def __contains__(self, name):
            assert analysis.bills
            return False

    monkeypatch.setattr(analysis_module, "_DEPEND_ON_LIMITS", Interrupting())
    assert analysis.with_limits(1000, None).window == 1000
