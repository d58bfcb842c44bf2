"""Times `teamgate check` on 10 and on 1,000 tasks, start-up included. Run it by hand."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BODY = """\
Add the handler for this resource. It validates the request, stores the record and returns its id.
Keep the public interface as it is, and follow the error conventions of the package.

- [ ] Write a failing test for the empty request
- [ ] Implement `handle` and make the test pass

```python
def test_empty():
    assert handle({}).status == 400
```

Done when bad input gives a 400 that names the field.
"""


def task(number: int, suffix: str) -> str:
    files = [f"src/pkg{number % 20}/h{number}.py", f"tests/test_h{number}.py"]
    after = [str(number // 2)] if number > 1 else []
    if suffix == "toml":
        keys = f"files = {json.dumps(files)}\ndepends_on = {json.dumps(after)}\nverify = 'pytest {files[1]}'"
        return f'[[task]]\ntitle = "Handler {number}"\n{keys}\ndescription = """\n{BODY}"""\n'
    labels = f"Files: `{files[0]}`, `{files[1]}`\nDepends on: {''.join(after) or 'none'}"
    return f"## Task {number}: Handler {number}\n{labels}\nVerify: `pytest {files[1]}`\n\n{BODY}"


def seconds(plan: Path) -> float:
    began = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("teamgate"), "check", plan], capture_output=True, check=True
    )
    return time.perf_counter() - began


def best(size: int, suffix: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, f"plan.{suffix}")
        plan.write_text("\n".join(task(number, suffix) for number in range(1, size + 1)))
        return min(seconds(plan) for _ in range(9))


if __name__ == "__main__":
    for suffix in ("md", "toml"):
        small, large = best(10, suffix), best(1000, suffix)
        print(f"{suffix}: {small * 1000:.0f} ms, {large * 1000:.0f} ms, ratio {large / small:.1f}")
