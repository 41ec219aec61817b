import pytest
from history_builder import assert_verdict, case, complete, history, invoke, table

from agonize.checks.judge import judge
from agonize.checks.servers.refusals import DefaultsValid

END, COUNT = "spec.policy.chain[0].schedule.between.end", "spec.counters.a.b.count"
OPEN = {"policy": {"chain": [{"schedule": {"between": {"start": "2020-01-01T00:00:00Z"}}}]}}
CLOSED = {"policy": {"chain": [{"schedule": {"between": {"end": 5}}}]}}


def create(spec, kind="FleetAutoscaler"):
    return invoke("make", "create", kind, "a", request={"spec": spec})


def refused(*complaints):
    return complete("make", "failed") | {"error": f'422: "a" is invalid: [{", ".join(complaints)}]'}


def invalid(field, value='"null"'):
    return f"{field}: Invalid value: {value}: {field} in body must be of type string"


@table(
    case("accepted", create(OPEN), complete("make"), verdict="valid"),
    case("for a field that it lacks", create(OPEN), refused(invalid(END)), verdict="invalid", says=END),
    case("for its own value", create(CLOSED), refused(invalid(END, "5")), verdict="not-checked"),
    case("for that and more", create(OPEN), refused(invalid(END), "spec.x: Required value"), verdict="not-checked"),
    case("by a webhook", create(OPEN), refused("spec.x: Invalid value: 0: is too small"), verdict="not-checked"),
    case(
        "for a key with a dot, which its status repeats",
        create({"counters": {"a.b": {"count": -1}}}, "GameServer"),
        refused(invalid(COUNT, "-1"), invalid(COUNT.replace("spec", "status"), "-1")),
        verdict="not-checked",
    ),
    case("not a kind of Agones's", create(OPEN, "ResourceQuota"), refused(invalid(END)), verdict="not-checked"),
)
def test_defaults_valid(steps, verdict, says):
    assert_verdict(DefaultsValid, steps, verdict, says)


@pytest.mark.parametrize(
    ("complaint", "known"), [(invalid(END), True), (invalid(END, "0"), False), (invalid("spec.sync"), False)]
)
def test_only_a_null_time_of_a_schedule_is_the_known_fault(complaint, known):
    [violation] = judge(history(create(OPEN), refused(complaint)), [DefaultsValid]).violations

    assert violation.known_fault == ("open-ended-schedule-refused" if known else None)
