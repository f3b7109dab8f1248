import json
from pathlib import Path

CASES = Path(__file__).parents[1] / "cases"


def cases_in(name):
    return [json.loads(line) for line in (CASES / f"{name}.jsonl").read_text("utf-8").splitlines()]
