"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import atexit
import contextlib
import gc
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

app = typer.Typer(
    help="A fast JAX simulator for non-stationary bandits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_KEPT = "Finished chunks are kept, and the same command carries on from them."
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Go ahead even if the folder holds another study's results."),
]


@app.command()
def run(
    study: Annotated[
        str,
        typer.Argument(metavar="NAME_OR_FILE", help="A built-in study, or a study's TOML file."),
    ],
    seeds: Annotated[int | None, typer.Option(help="How many seeds to report on.")] = None,
    horizon: Annotated[int | None, typer.Option(help="Rounds in every scenario.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The output folder.", show_default="results/NAME")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Compute on this Dask scheduler's workers."),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Compute only part I of N, counted from 1.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a study, or carry on with it, and write its results, tables, figures and report."""
    if scheduler is not None and shard is not None:
        _fail("give --shard or --scheduler, not both: each shares out the whole study")
    atexit.register(gc.freeze)  # Or Python spends a second on freeing what is about to vanish.
    with _plain_errors():
        from nsbjax.studies import Study

        chosen = Study.read(study).resized(seeds=seeds, horizon=horizon)
        if shard is None:
            chosen.run(out, client=scheduler, overwrite=overwrite, lazy=True).close()
        else:
            chosen.run_shard(shard, out, overwrite=overwrite)


@app.command()
def merge(
    folders: Annotated[list[Path], typer.Argument(help="Where the shards wrote.")],
    out: Annotated[
        Path | None, typer.Option(help="The output folder.", show_default="the first of those")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="The study's file, if it has moved.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Join the shards of a study into its results and report."""
    with _plain_errors():
        from nsbjax.studies import Study, merge_shards

        merge_shards(folders, out, study=Study.read(study) if study else None, overwrite=overwrite)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="A study's output folder, or a results file.")],
) -> None:
    """Redraw a study's tables, figures and report, without simulating."""
    with _plain_errors():
        from nsbjax.studies import write_report

        typer.echo(f"Wrote {write_report(folder)}, with figures and tables beside it.")


@app.command()
def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.toml"),
) -> None:
    """Write a commented study file to start from."""
    with _plain_errors():
        template = (Path(__file__).parent / "studies" / "template.toml").read_bytes()
        if file.exists():
            _fail(f"{file} already exists; name another file")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(template)
        typer.echo(f"Wrote {file}. Run it with: nsbjax run {file}")


@app.command()
def show(name: Annotated[str, typer.Argument(help="A built-in study.")]) -> None:
    """Print a built-in study's file. To copy it: nsbjax show NAME > study.toml."""
    from nsbjax.core.errors import suggestion
    from nsbjax.studies.definition.source import built_in_studies

    if name not in (studies := built_in_studies()):
        _fail(f"there is no built-in study {name!r}{suggestion(name, studies)}")
    typer.echo(studies[name].read_bytes(), nl=False)  # As bytes, so UTF-8 in any locale.


@app.command("list")
def list_names() -> None:
    """List the built-in studies, and the learners and scenarios that a study can name."""
    from nsbjax import environments
    from nsbjax.core.environment import Environment
    from nsbjax.core.learner import Learner
    from nsbjax.studies import Study
    from nsbjax.studies.definition.catalogue import names_for, public_names
    from nsbjax.studies.definition.source import built_in_studies
    from nsbjax.studies.display import Display

    def described(found: dict[str, Any]) -> dict[str, str]:
        return {name: (inspect.getdoc(x) or "").split("\n")[0] for name, x in found.items()}

    learners, scenarios = names_for(Learner), names_for(Environment)
    learners = {name: learners[name] for name in ("AutoLinear", "AutoConvex")} | learners
    parts = {name: x for name, x in public_names(environments).items() if name not in scenarios}
    sections = {
        "Studies": {name: Study.read(f).keys["title"] for name, f in built_in_studies().items()},
        "Learners": described(learners),
        "Scenarios": described(scenarios),
        "Parts of scenarios": described(parts),
    }
    width = max(len(name) for section in sections.values() for name in section)
    for title, section in sections.items():
        lines = [f"  {name:{width}}  {text}" for name, text in section.items()]
        Display(quiet=False).say("\n".join([title, *lines, ""]))


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _fail(f"interrupted. {_KEPT}", status=130)
    except OSError as error:
        _fail(f"{error}. {_KEPT}" if error.filename is None else str(error))
    except (ValueError, RuntimeError) as error:
        from nsbjax.simulation.faults import SimulationError
        from nsbjax.studies import StudyError

        if not isinstance(error, StudyError | SimulationError):
            raise
        _fail(str(error))


def _fail(message: str, status: int = 1) -> NoReturn:
    typer.echo(f"nsbjax: {message}", err=True)
    raise typer.Exit(status)
