import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nsbjax as nsb
import nsbjax.learners


def test_every_public_name_resolves_and_every_learner_is_public():
    public = {name: getattr(nsb, name) for name in nsb.__all__}
    shipped = {name: x for name, x in vars(nsbjax.learners).items() if isinstance(x, type)}
    assert len(shipped) > 20
    assert shipped.items() <= public.items()


def test_naming_a_learner_and_a_scenario_imports_no_heavy_package():
    code = (
        "import sys, nsbjax as nsb; nsb.simulate, nsb.RestartUCB, nsb.scenarios;"
        "print(*{'llvmlite', 'matplotlib', 'xarray', 'pandas', 'duckdb'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_no_two_classes_share_a_name():
    sources = [path.read_text("utf-8") for path in Path(nsb.__file__).parent.rglob("*.py")]
    names = Counter(re.findall(r"^class ([A-Z]\w*)", "\n".join(sources), re.M))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_the_bases_of_the_public_classes_can_be_imported():
    modules = nsb, nsb.environments, nsb.bases
    found = (getattr(module, name) for module in modules for name in dir(module))
    public = {x for x in found if isinstance(x, type)}
    bases = {base for x in public for base in x.__mro__}
    assert {base for base in bases if base.__module__.startswith("nsbjax")} <= public
