import re

from tests.commands import REPO


def test_the_example_runs_and_stays_within_its_bound():
    namespace = {}
    page = (REPO / "docs/online.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], namespace)
    assert 0 < namespace["regret"] < namespace["bound"]
