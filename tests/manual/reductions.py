"""Every way in which the manual's blocks are not run as they are written."""

FEWER_SPLITS = {"folds": 2, "repeats": 1, "permutations": 19}
"""Replaces these settings of every comparison."""
LONGEST_LIST = 1
"""A study file's entries are all created, but only the first feature set runs, with the first of
each list in [compare]. tests/demos runs the other models and strategies of the two large grids."""
SMALL_DEMOS = {"subjects": 8}
"""The size of the cohort that `fusion demo` simulates."""

_AS_OPTION = "--extractor keras_model:file=encoder.keras,input_range=[0,1]"
_DOWNLOADS = "pretrained weights are downloads: tests/networks/test_references.py runs them"
_TRAINS = "a stand-in learns in place of many networks: docs/how-to/training.md trains real ones"
_LEARNER = "--segmenter midway"

SUBSTITUTIONS = {  # By page: a pattern, its replacement, and the reason.
    "docs/how-to/confocal-study.md": [("--folds 4", f"--folds 4 {_LEARNER}", _TRAINS)],
    "docs/how-to/histology-study.md": [
        ("--extractor vgg16 .* --extractor mobilenetv2", _AS_OPTION, _DOWNLOADS),
        ("--grid 10", "--grid 3", "time"),
    ],
    "docs/reference/images.md": [
        (r"plate\.(czi|lif)", "plate.ome.tif", "no writer is at hand: tests/readers has real files")
    ],
    "docs/how-to/information.md": [
        ("--extractor mobilenetv2", f"{_AS_OPTION} --grid 3", _DOWNLOADS)
    ],
    "docs/how-to/networks.md": [
        ("--extractor resnet50", _AS_OPTION, _DOWNLOADS),
        (r'"resnet50"\)', '"keras_model", file="encoder.keras", input_range=[0, 1])', _DOWNLOADS),
        (
            'use = "resnet50"',
            'use = "keras_model"\nfile = "encoder.keras"\ninput_range = [0, 1]',
            _DOWNLOADS,
        ),
    ],
    "docs/how-to/registration.md": [("count=10", "count=2", "time")],
    "docs/how-to/rsom-study.md": [(r"--segmenter unet\S+", _LEARNER, _TRAINS)],
    "docs/how-to/scaling.md": [
        (r" --scheduler \S+", "", "it needs a server: tests/scaling/test_cluster.py has one"),
        (
            "from dask_jobqueue import SLURMCluster",
            "from unittest.mock import MagicMock\nSLURMCluster = MagicMock()\n"
            "SLURMCluster().__enter__().scheduler_address = None",
            "there is no SLURM, so the run stays in this process",
        ),
        ('"run", scheduler', '"again", scheduler', "the block before it wrote that folder"),
    ],
    "docs/how-to/segmentation.md": [
        ("--segmenter unet", _LEARNER, _TRAINS),
        ("folds=5", 'folds=5, segmenter="midway"', _TRAINS),
    ],
    "docs/how-to/selection.md": [("random_state=0", "3, random_state=0", "time: 3 trees, not 100")],
    "docs/how-to/training.md": [
        ("unet ", "unet:width=2,depth=1,epochs=1,least_steps=1 ", "time"),
        ("epochs=5", "width=2,depth=1,epochs=1,least_steps=1", "time"),
    ],
}

_INSTALLS = "it installs packages"
_OWN_PROCESS = "it adds entries, so it runs as written in processes of its own"
_PACKAGE = "plugins/test_documented_example.py::test_a_new_package_is_installed_checked_and_used"
_LOOSE = "plugins/test_documented_example.py::test_a_module_beside_a_registry_is_checked_and_used"
_CLUSTER = "scaling/test_cluster.py::test_every_computing_command_gives_the_serial_result"
_MAKE = "manual/test_pages.py::test_make_targets_exist"

ELSEWHERE = {  # By page: how a block or a command starts, the reason, and the test that covers it.
    "README.md": [
        ("pip install .", _INSTALLS, "test_install.py::test_a_clean_install_runs_the_demo"),
        ("make demo", _INSTALLS, _MAKE),
        ("make test", "it is this suite", _MAKE),
    ],
    "CONTRIBUTING.md": [("make setup", _INSTALLS, _MAKE)],
    "docs/explanations/architecture.md": [("manifest -> images", "a diagram", None)],
    "docs/how-to/from-a-folder.md": [
        ("lab/genotypes.csv", "a list of files", None),
        ("Samples  ", "what the command above prints", None),
    ],
    "docs/how-to/flim.md": [
        (
            "[modalities.flim]",
            "it needs exported fits",
            "modalities/test_flim_studies.py::test_init_proposes_it_for_exported_fits",
        )
    ],
    "docs/reference/modalities.md": [
        ("band 2850 =", "two equations", "modalities/test_nonlinear.py::test_published_matrix")
    ],
    "docs/how-to/networks.md": [
        (
            "from fusion_plugins.networks.convolutional",
            "it downloads weights",
            "networks/test_references.py::test_a_trunk_takes_any_size_and_can_be_trained",
        )
    ],
    "docs/how-to/plugins.md": [
        ("fusion plugins new extractor spots", _OWN_PROCESS, _PACKAGE),
        ("pip install --editable ./spots", _INSTALLS, _PACKAGE),
        ("fusion plugins check spots", _OWN_PROCESS, _PACKAGE),
        ("fusion extract manifest.csv --extractor spots", _OWN_PROCESS, _PACKAGE),
        ("# bright.py", _OWN_PROCESS, _LOOSE),
        ("# registry.toml", _OWN_PROCESS, _LOOSE),
        ("fusion plugins check --registry registry.toml", _OWN_PROCESS, _LOOSE),
        ("fusion extract manifest.csv --extractor bright", _OWN_PROCESS, _LOOSE),
    ],
    "docs/reference/radiomics.md": [
        ("pip install '.[pyradiomics]'", _INSTALLS, "manual/test_pages.py::test_extras_exist")
    ],
    "docs/how-to/scaling.md": [
        ("dask scheduler", "it starts a server", _CLUSTER),
        ("dask worker", "it starts a server", _CLUSTER),
    ],
}
