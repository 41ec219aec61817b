import pytest

from agonize.errors import BadInput
from agonize.install.features import require_supported


@pytest.mark.parametrize(
    ("kubernetes", "agones", "supported"),
    [
        ("1.34.0", "1.60.0", True),
        ("v1.36.2-gke.100", "1.60.0-dev-abc123", True),
        ("1.33.9", "1.60.0", False),
        ("1.37.0", "1.60.0", False),
        ("1.33.9", "1.58.0", True),
        ("1.99.0", "9.0.0", True),
        ("1.20.0", "latest", True),
    ],
)
def test_each_release_takes_three_versions_of_kubernetes(kubernetes, agones, supported):
    try:
        require_supported(kubernetes, {"version": agones})
        refusal = ""
    except BadInput as error:
        refusal = str(error)

    assert (f"supports Kubernetes 1.34 to 1.36, not {kubernetes}" in refusal) != supported


@pytest.mark.parametrize(("agones", "oldest"), [("1.54.0", 32), ("1.56.0", 32), ("1.61.0", 34), ("1.62.0", 34)])
def test_a_release_takes_the_versions_that_agones_tests_it_on(agones, oldest):
    for minor in range(oldest, oldest + 3):
        require_supported(f"1.{minor}.0", {"version": agones})
    for minor in (oldest - 1, oldest + 3):
        with pytest.raises(BadInput, match=f"supports Kubernetes 1.{oldest} to"):
            require_supported(f"1.{minor}.0", {"version": agones})
