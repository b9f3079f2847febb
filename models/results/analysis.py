"""Every analysis of a trace, each worked out when it is first asked for."""

from collections.abc import Container
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

from inview.models.analyses.audit.digests import digest_findings
from inview.models.analyses.audit.findings import claim_findings
from inview.models.analyses.audit.language import foreign_replies
from inview.models.analyses.audit.review import review
from inview.models.analyses.audit.verdicts import Judgement
from inview.models.analyses.budget.limits import limit_findings
from inview.models.analyses.budget.window import budget_findings
from inview.models.analyses.cost.advice import Saving, best_savings
from inview.models.analyses.cost.duplicates import Duplicate, find_duplicates
from inview.models.analyses.cost.idle import IdlePayload, idle_payloads
from inview.models.analyses.cost.money import Bill, bills
from inview.models.analyses.cost.tools import ToolCost, tool_costs
from inview.models.analyses.cost.use import BlockUse, working_set_findings
from inview.models.analyses.origins.checks.review import value_findings
from inview.models.analyses.origins.tracing import ValueOrigin, WrittenValue, trace_origins, written_values
from inview.models.analyses.progress.review import progress_findings
from inview.models.analyses.pruning.faults import Refetch, find_refetches, pruning_findings
from inview.models.analyses.pruning.needs import Need, find_needs
from inview.models.analyses.pruning.shrinking import Shrinker
from inview.models.analyses.recovery.attempts import Recovery, build_recoveries, recovery_findings
from inview.models.analyses.recovery.payloads import Payload, find_payloads
from inview.models.analyses.trust.changes import RulesChange, change_findings, find_changes
from inview.models.analyses.trust.hints import trust_findings
from inview.models.analyses.trust.steering import steering_findings
from inview.models.analyses.work.review import work_findings
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step
from inview.models.facts.taxonomy import SEVERITIES
from inview.models.results.checked_origins import trace_checked
from inview.models.rules.findings import Finding

# Raise it when the same facts would give other results, and stores then rebuild their derived tables.
VERSION = 4

_DEPEND_ON_LIMITS = ("budgets", "findings")


class Analysis(Reconstruction):
    """A reconstructed trace with the results of every analysis. Each result is computed once."""

    def with_limits(self, window: int | None, output_reserve: int | None) -> Self:
        """The same trace under another window and reserve, sharing the work that does not depend on them."""
        other = replace(self, window=window, output_reserve=output_reserve)
        # A cached property keeps its value in the instance's dictionary, to which a viewer's thread may be adding.
        for name, value in vars(self).copy().items():
            if name not in _DEPEND_ON_LIMITS:
                vars(other).setdefault(name, value)
        return other

    def without(self, ids: Container[str]) -> Self:
        """The same analysis, less some findings."""
        other = copy(self)
        other.findings = [finding for finding in self.findings if finding.id not in ids]
        return other

    @cached_property
    def judgements(self) -> list[Judgement]:
        return review(self, self.checked_origins)

    @cached_property
    def foreign_replies(self) -> list[Step]:
        """The steps whose reply the sentence checks could not read, because it is not in English."""
        return foreign_replies(self)

    @cached_property
    def values(self) -> list[WrittenValue]:
        if "origins" in vars(self):
            return [WrittenValue(one.value, one.step, one.block) for one in self.origins if one.block is not None]
        return written_values(self, self.steps)

    @cached_property
    def origins(self) -> list[ValueOrigin]:
        return trace_origins(self, self.values)

    @cached_property
    def checked_origins(self) -> list[ValueOrigin]:
        """At least the origins that the checks read, and the unknown ones. All, if they are at hand already."""
        if "origins" in vars(self):
            return self.origins
        return trace_checked(self, self.values)

    @cached_property
    def payloads(self) -> list[Payload]:
        return find_payloads(self.trace, self.deliveries, self.tool_calls)

    @cached_property
    def recoveries(self) -> list[Recovery]:
        return build_recoveries(self, self.payloads)

    @cached_property
    def use(self) -> BlockUse:
        return BlockUse(self)

    @cached_property
    def shrinker(self) -> Shrinker:
        return Shrinker(self, self.use)

    @cached_property
    def refetches(self) -> list[Refetch]:
        return find_refetches(self)

    @cached_property
    def needs(self) -> list[Need]:
        """What cuts dropped that was needed later."""
        findings = self._findings_under_any_limits
        # An invented value may have taken the place of a value in any call.
        has_invented = any(finding.rule == "value.invented" for finding in findings)
        origins = self.origins if has_invented and self.cuts else self.checked_origins
        return find_needs(self, origins, self.refetches, findings)

    @cached_property
    def changes(self) -> list[RulesChange]:
        return find_changes(self)

    @cached_property
    def tools(self) -> list[ToolCost]:
        return tool_costs(self)

    @cached_property
    def idle(self) -> list[IdlePayload]:
        return idle_payloads(self, self.use)

    @cached_property
    def duplicates(self) -> list[Duplicate]:
        return find_duplicates(self)

    @cached_property
    def bills(self) -> list[Bill]:
        return bills(self.steps)

    @cached_property
    def savings(self) -> list[Saving]:
        return best_savings(self, self.tools, self.idle, self.duplicates, self.bills)

    @cached_property
    def findings(self) -> list[Finding]:
        """All findings, at the policy's severities: the most severe first, and then in order of step."""
        found = []
        for finding in (*self._findings_under_any_limits, *budget_findings(self.steps, self.budgets)):
            severity = self.policy.severity_of(finding.rule, finding.severity)
            if severity != "off":
                found.append(replace(finding, severity=severity))
        return sorted(found, key=lambda finding: (-SEVERITIES.index(finding.severity), finding.step))

    @cached_property
    def _findings_under_any_limits(self) -> list[Finding]:
        return [
            *claim_findings(self.judgements),
            *digest_findings(self, self.recoveries),
            *recovery_findings(self, self.recoveries),
            *pruning_findings(self, self.shrinker, self.refetches),
            *progress_findings(self, lambda: self.bills),
            *work_findings(self),
            *trust_findings(self),
            *value_findings(self, self.checked_origins),
            *steering_findings(self, self.checked_origins),
            *change_findings(self.changes),
            *working_set_findings(self, self.use),
            *limit_findings(self),
        ]
