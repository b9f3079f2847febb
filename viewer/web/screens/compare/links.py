"""Links from a comparison into one of its traces."""

from inview.models.context.steps import Step
from inview.models.results.comparison.columns import Column
from inview.models.results.comparison.subjects import Subject
from inview.viewer.report.markup import link
from inview.viewer.web.state.urls import page_url


def subject_url(page: str, subject: Subject, step: Step | None = None, block: int | None = None) -> str:
    trace = subject.analysis.trace
    step = step or subject.step or subject.analysis.peak
    block_id = None if block is None else trace.blocks[block].id
    return page_url(page, trace=trace.id, step=step.call.id, block=block_id)


def column_link(text: str, column: Column, page: str) -> str:
    """The text as a link to a page of the column's trace. For a group of traces it stays plain."""
    if len(column.subjects) != 1:
        return text
    return link(text, subject_url(page, column.subjects[0]))
