"""Links, Back and reload, in Chromium."""

from playwright.sync_api import expect

from browsing import open_page, settle


def entries(page):
    settle(page)
    return page.evaluate("history.length")


def test_each_action_is_one_step_back_and_a_reload_keeps_the_view(page, demo):
    page.goto(f"{demo}/step?step=19&trace=sample-compaction")
    expect(page.get_by_text("Step 19 of 26")).to_be_visible()
    start = entries(page)
    page.get_by_role("radio", name="Changes").click()
    expect(page.get_by_text("Left: 43 blocks")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_text("Step 20 of 26")).to_be_visible()
    open_page(page, "Pruning")
    assert entries(page) == start + 3

    page.go_back()
    expect(page.get_by_text("Step 20 of 26")).to_be_visible()
    page.go_back()
    page.reload()
    expect(page.get_by_text("Left: 43 blocks")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("radio", name="Input")).to_be_checked()
    assert entries(page) == start + 3


def test_a_bar_of_the_scrubber_leads_to_its_step_and_back_returns(page, demo):
    page.goto(f"{demo}/step?step=19&trace=sample-compaction")
    expect(page.get_by_text("Step 19 of 26")).to_be_visible()
    page.locator(".scrubber").get_by_role("link", name="Step 5:").click()
    expect(page.get_by_text("Step 5 of 26")).to_be_visible()
    page.go_back()
    expect(page.get_by_text("Step 19 of 26")).to_be_visible()


def test_a_search_keeps_its_options_and_back_undoes_them(page, demo):
    page.goto(f"{demo}/search?trace=sample-compaction&text=max_attempts")
    answer = page.locator(".verdict")
    expect(answer).to_contain_text("case")
    settle(page)
    page.get_by_text("Ignore case", exact=True).click()
    page.get_by_role("button", name="Search", exact=True).click()
    expect(answer).to_contain_text("Yes")
    page.reload()
    expect(answer).to_contain_text("Yes")
    page.go_back()
    expect(answer).not_to_contain_text("Yes")
    expect(page.get_by_role("checkbox", name="Ignore case")).not_to_be_checked()


def test_a_narrow_page_is_reached_by_keyboard_and_an_address_is_completed_in_place(page, demo):
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(f"{demo}/overview")
    start = page.evaluate("history.length")
    page.wait_for_url("**/overview?trace=*")
    assert entries(page) == start
    page.get_by_role("link", name="Budget and cost").press("Enter")
    expect(page.get_by_text("What if the window were smaller?")).to_be_visible()
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")
