"""A plugin that raises or exits ends the command in one message that names it."""

import os
import sys
from asyncio import CancelledError

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fusion
from fusion import registry, tasks
from fusion.cli import main
from fusion.errors import PluginError
from fusion.tasks import failures
from tests.features.cohorts import image_cohort, noise, study_of, write

SOURCE = '''
import os, sys
import fusion
from sklearn.base import BaseEstimator
def fail(*arguments, **settings):
    {fault}

class Parent(fusion.Extractor):
    """Fails only outside the process that started the work."""
    process: int
    def features(self, ndim): return ["one"]
    def extract(self, regions):
        return [[1]] * len(regions) if os.getpid() == self.process else fail()

class Extractor(fusion.Extractor):
    def features(self, ndim): return ["one"]
    def extract(self, regions): fail()

class Threaded(Extractor):
    threadsafe = True

class Unmade(Extractor):
    def model_post_init(self, context): fail()

class Modality(fusion.Modality):
    def channels(self, bands): fail()

class Step(fusion.Step):
    def apply(self, sample): fail()

class Segmenter(fusion.Segmenter):
    learns = False
    def predict(self, image, folder): fail()

class Strategy(fusion.Strategy):
    chooses_views = True
    def predict(self, fold, subsets, model): fail()

class Fitter(BaseEstimator):
    def fit(self, *arguments): fail()

class Model(fusion.Model):
    def estimator(self, task, rows, features, seed): return Fitter()

class Selector(fusion.Selector):
    def rank(self, training): fail()

class Metric(fusion.Metric):
    def score(self, truth, predicted): fail()

class Spectrum(fusion.SpectrumMetric):
    def measure(self, spectrum): fail()

class Demo(fusion.Demo):
    def write(self, folder, seed): fail()

class Reader(fusion.Reader):
    suffixes = (".odd",)
    def read(self, path, choose): fail()

class Table_Format(fusion.TableFormat):
    def recognises(self, headers): return "odd" in headers and fail()
    def measurements(self, headers): return headers

class Crashing(Parent):
    def extract(self, regions):
        return [[1]] * len(regions) if os.getpid() == self.process else os.kill(os.getpid(), 9)
'''
FAULTS = {
    "raise KeyError('no licence')": "raised KeyError: 'no licence'",
    "sys.exit(0)": "tried to end the program with the status 0",
    "os._exit(0)": "tried to end the program with the status 0",
}
KINDS = "extractor modality step segmenter strategy model selector metric demo reader table_format"
NAMES = {f"{kind}.faulty": kind.title() for kind in KINDS.split()}
NAMES |= {
    f"extractor.{name}": name.title() for name in ("parent", "threaded", "unmade", "crashing")
}
NAMES |= {"metric.spectrum": "Spectrum"}
COMPARE = "compare manifest.csv --subject subject --label label --repeats 1 --out out --jobs 1"
EXTRACT = "extract manifest.csv --out out.csv"
AT_WORK = {
    "extractor 'faulty'": f"{COMPARE} --extractor faulty",
    "extractor 'threaded'": f"{EXTRACT} --extractor threaded --jobs 2",
    "modality 'faulty'": f"{EXTRACT} --modality ct=faulty --jobs 1",
    "step 'faulty'": "check manifest.csv --step faulty --jobs 1",
    "segmenter 'faulty'": "segment predict faulty manifest.csv --out out",
    "model 'faulty'": f"{COMPARE} --model faulty",
    "selector 'faulty'": f"{COMPARE} --selector faulty",
    "metric 'faulty'": f"{COMPARE} --metric faulty",
    "metric 'spectrum'": "information manifest.csv --metric spectrum --out out --jobs 1",
    "demo 'faulty'": "demo faulty --out out",
}


@pytest.fixture(params=FAULTS)
def told(request, tmp_path, monkeypatch):
    """Registers a faulty entry of each kind, and gives the words in which the fault is told."""
    module = f"faulty_{list(FAULTS).index(request.param)}"
    (tmp_path / f"{module}.py").write_text(SOURCE.format(fault=request.param))
    (tmp_path / f"{module}_import.py").write_text(f"import os, sys\n{request.param}\n")
    tables = [f'[{name}]\nobject = "{module}:{entry}"' for name, entry in NAMES.items()]
    tables.append(f'[step.unimported]\nobject = "{module}_import:Step"')
    (file := tmp_path / "own.toml").write_text("\n".join(tables))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(tasks, "_worker_setup", [])
    monkeypatch.setattr(failures, "_plugins", {})
    image_cohort(tmp_path, 8, ct=noise, pet=lambda row: noise(row + 50))
    fusion.add_registry(file)
    yield FAULTS[request.param]
    registry.remove_registry(file)
    sys.modules.pop(module, None)


@pytest.fixture
def failing(monkeypatch, capsys):
    """Runs a command that must end with `status`, and returns its message."""

    def run(line, status):
        monkeypatch.setattr(sys, "argv", ["fusion", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        message = capsys.readouterr().err
        assert stop.value.code == status, message
        return message

    return run


@pytest.mark.parametrize("entry", AT_WORK)
def test_a_failure_at_work_names_the_entry_and_the_line(told, failing, tmp_path, entry):
    (message,) = failing(AT_WORK[entry], 1).splitlines()
    assert message.startswith(f"Error: The {entry} from {tmp_path / 'own.toml'} {told} (")
    assert ".py, line 6)" in message
    assert not (tmp_path / "out/summary.json").exists()


def test_a_strategy_that_exits_is_named_and_one_that_raises_has_no_score(told, failing):
    if "raised" in told:
        failing(f"{COMPARE} --strategy faulty --permutations 0", 0)
        summary = fusion.load("out").summary
        ((strategy, reason),) = {(f["strategy"], f["reason"]) for f in summary["failed"]}
        assert strategy == "faulty"
        assert reason.startswith(f"the strategy 'faulty' from own.toml {told} (faulty_0.py, line")
        assert summary["fusion_gain"] is None and summary["fusion_verdict"] is None
    else:
        assert "The strategy 'faulty' from" in failing(f"{COMPARE} --strategy faulty", 1)


def test_an_entry_that_cannot_be_imported_or_created_is_refused(told, failing):
    assert f"importing it {told}" in failing(f"{EXTRACT} --step unimported", 2)
    message = failing(f"{EXTRACT} --extractor unmade", 2)
    assert "The extractor 'unmade'" in message and f"creating it {told}" in message


def test_a_reader_is_named_and_its_file_is_not_called_damaged(told, failing, tmp_path):
    write(tmp_path / "odd.csv", "subject,ct", f"P0,{write(tmp_path / 'scan.odd', 'whole').name}")
    message = failing("extract odd.csv --out out.csv", 2 if "raised" in told else 1)
    assert "reader 'faulty' from" in message and told in message and "damaged" not in message


def test_a_table_format_is_named(told, failing, tmp_path):
    write(tmp_path / "odd.csv", "subject,odd", "P0,1.5", "P1,2.5")
    message = failing(f"{EXTRACT} --view size=odd.csv", 1)
    assert "The table_format 'faulty' from" in message and told in message


@pytest.mark.parametrize("told", list(FAULTS)[:1], indirect=True)
def test_a_worker_that_crashes_points_at_the_plugins_in_use(told, failing, monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 0)
    line = f"{EXTRACT} --extractor crashing:process={os.getpid()} --jobs 2"
    (message,) = failing(line, 1).splitlines()
    assert "A worker process died" in message and "the extractor 'crashing'" in message


def test_a_failure_in_a_worker_process_is_told_alike(told, failing, monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 0)
    monkeypatch.setenv("FUSION_TRACEBACK", "1")
    printed = failing(f"{EXTRACT} --extractor parent:process={os.getpid()} --jobs 2", 1)
    *trace, message = printed.splitlines()
    assert "The extractor 'parent' from" in message and told in message
    assert any(line.endswith("line 6, in fail") for line in trace)


@pytest.mark.parametrize("told", list(FAULTS)[:2], indirect=True)
def test_python_gets_an_error_whose_cause_is_the_plugins_own(told):
    with pytest.raises(PluginError, match=f"The extractor 'faulty' .*{told}") as caught:
        fusion.extract([np.ones((4, 4))], "faulty")
    assert isinstance(caught.value.__cause__, KeyError | SystemExit)
    with pytest.raises(PluginError, match="The demo 'faulty'"):
        fusion.demo("out", "faulty")


def test_an_entry_that_is_passed_as_an_object_is_named_by_its_class():
    class Quits(fusion.Extractor):
        def features(self, ndim):
            sys.exit()

        def extract(self, regions):
            return []

    with pytest.raises(PluginError, match="The extractor Quits tried to end"):
        fusion.extract([np.ones((4, 4))], Quits())


@pytest.mark.parametrize("error", [StopIteration, CancelledError, GeneratorExit])
def test_errors_that_python_treats_specially_are_told_like_others(error, tmp_path):
    class Raises(fusion.Extractor):
        def features(self, ndim):
            return ["one"]

        def extract(self, regions):
            raise error

    study = study_of(image_cohort(tmp_path, 4, ct=noise), features={"own": Raises()})
    with pytest.raises(PluginError, match=f"The extractor Raises raised {error.__name__}"):
        fusion.feature_table(study, jobs=1, cache=False)


def test_a_view_whose_candidates_all_failed_has_no_score_of_its_own(tmp_path):
    class NeedsTwoFeatures(fusion.Model):
        def estimator(self, task, rows, features, seed):
            return make_pipeline(PCA(2), LogisticRegression())

    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    views = {name: rng.normal(size=(20, n)) for name, n in {"a": 3, "b": 1, "c": 3}.items()}
    options = {"folds": 2, "repeats": 1, "permutations": 0, "jobs": 1}
    result = fusion.compare(views, labels, range(20), models=NeedsTwoFeatures(), **options)
    assert [each["views"] for each in result.summary["failed"]] == [["b"]]
    assert list(result.summary["alone"]) == ["a", "c"]
    assert [sorted(each["views"]) for each in result.summary["differences"]] == [["a", "c"]]
    result.save(tmp_path / "run")


def test_what_no_plugin_raised_passes_unchanged():
    with pytest.raises(SystemExit), failures.blaming_plugins():
        sys.exit(3)
    with pytest.raises(ZeroDivisionError):
        tasks.Runner(1).map(lambda number: 1 / number, [0])
