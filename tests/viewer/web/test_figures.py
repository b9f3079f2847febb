from inview.viewer.web.figures import timeline

from logs import invocation, native


def test_a_timeline_is_drawn_when_only_a_step_that_was_thinned_out_has_a_window(analyse, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BARS", 1)
    small = invocation("small", [], fidelity="usage_only", usage={"input_tokens": 10}, window=150)
    analysis = analyse(native(small, invocation("large", [], fidelity="usage_only", usage={"input_tokens": 100})))
    assert list(timeline.timeline_figure(analysis, analysis.steps).data[0].x) == [2]
