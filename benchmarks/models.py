"""The outcome side: statistics, the ensemble's search, training a network, and predicting."""

import shutil
from collections.abc import Callable
from functools import partial
from io import StringIO

import numpy as np
import pandas as pd

from benchmarks.harness import Case, Peer, Timing, trigone
from benchmarks.inputs import clear_results, list_images, run_command, write_study
from benchmarks.job import Job

_FIVE, _FITS, _DRAWS, _EPOCHS = [f"x{number}" for number in range(5)], 100, 5, 10
_FEATURES = '[features]\ntable = "features.csv"\n[analysis]\nmax_featured = 1\n[validation]\nrepeats = 1\n'
_R_COX = f"""library(survival); d <- merge(read.csv("clinical.csv"), read.csv("features.csv"))
once <- function() coef(coxph(Surv(months, died) ~ {" + ".join(_FIVE)}, d))[[1]]; once()
timed(function() sprintf("coefficient %.6f", replicate({_FITS}, once())[1]))"""
_R_BOOTSTRAP = """library(survival); d <- merge(read.csv("clinical.csv"), read.csv("features.csv"))
once <- function(i = sample(size, replace = TRUE))
  concordancefit(Surv(d$months[i], d$died[i]), d$x0[i], reverse = TRUE, std.err = FALSE)$concordance
once(); timed(function() sprintf("mean C %.3f", mean(replicate(1000, once()))))"""


def _write_features(job: Job, features: int, sections: str = "", study: str = "", patients: int = 0) -> None:
    """Correlated features, of which two shared factors set the risk."""
    random, folder = np.random.default_rng(1), job.folder / study
    loadings, factors = random.normal(size=(8, features)) / 3, random.normal(size=(patients or job.size, 8))
    values = factors @ loadings + random.normal(size=(len(factors), features))
    names = write_study(folder, factors[:, 0] + factors[:, 1], _FEATURES + sections)
    pd.DataFrame(values, names).add_prefix("x").to_csv(folder / "features.csv")


def _table(job: Job, study: str = "") -> pd.DataFrame:
    return pd.read_csv(job.folder / study / "clinical.csv").merge(pd.read_csv(job.folder / study / "features.csv"))


def make_patients(job: Job) -> None:
    _write_features(job, len(_FIVE))


def cox(job: Job) -> str:
    from trigone import stats

    fit = partial(stats.cox, _table(job), time="months", event="died", covariates=_FIVE)
    return f"coefficient {job.time(lambda: [fit().terms for _ in range(_FITS)])[0]['coef'].iloc[0]:.6f}"


def lifelines_cox(job: Job) -> str:
    from lifelines import CoxPHFitter

    table = _table(job)[[*_FIVE, "months", "died"]]
    fits = job.time(lambda: [CoxPHFitter().fit(table, "months", "died") for _ in range(_FITS)])
    return f"coefficient {fits[0].params_.iloc[0]:.6f}"


def bootstrap(job: Job) -> str:
    from trigone import stats

    columns = _table(job)[["months", "died", "x0"]].to_numpy().T
    return f"mean C {job.time(partial(stats.bootstrap_concordance, *columns)).draws.mean():.3f}"


def lifelines_bootstrap(job: Job) -> str:
    from lifelines.utils import concordance_index

    months, died, risk = _table(job)[["months", "died", "x0"]].to_numpy().T
    draws = np.random.default_rng(0).integers(job.size, size=(1000, job.size))
    return f"mean C {np.mean(job.time(lambda: [concordance_index(months[i], -risk[i], died[i]) for i in draws])):.3f}"


def make_ensemble(job: Job) -> None:
    model = f'[models.m]\nkind = "ensemble"\nendpoint = "os"\nhorizon = 36\ninputs = ["features"]\ndraws = {_DRAWS}\n'
    _write_features(job, 200, model)


def _time_search(job: Job, areas: Callable[..., np.ndarray], warm: bool) -> str:
    """Each learner is tuned over the same settings in the same five folds, whichever tool does it."""
    from trigone.risk.kinds.ensemble.search import Candidate, Data

    table = _table(job)
    data = Data(table.filter(regex=r"^x\d").to_numpy(), table["months"].to_numpy() < 36, np.ones(job.size))
    learners = "decision tree", "random forest", "SVM", "logistic regression", "nearest neighbours"
    candidates = {name: Candidate.drawn(name, np.arange(200), _DRAWS, 0) for name in learners}
    for each in candidates.values() if warm else ():  # loading compiled code does not count
        each.only(0).areas(data.parts(5, 0)[:1])
    best = job.time(lambda: [areas(name, each, data).max() for name, each in candidates.items()])
    return f"best AUCs {np.round(best, 2)}"


def search(job: Job) -> str:
    return _time_search(job, lambda _, candidate, data: candidate.areas(data.parts(5, 0)).mean(axis=0), warm=True)


def sklearn_search(job: Job) -> str:
    from sklearn import ensemble, linear_model, model_selection, neighbors, pipeline, preprocessing, svm, tree

    scale = ("scale", preprocessing.StandardScaler())
    steps = {
        "decision tree": [("model", tree.DecisionTreeClassifier(random_state=0))],
        "random forest": [("model", ensemble.RandomForestClassifier(random_state=0))],
        "SVM": [scale, ("model", svm.SVC())],
        "logistic regression": [scale, ("model", linear_model.LogisticRegression())],
        "nearest neighbours": [scale, ("model", neighbors.KNeighborsClassifier())],
    }

    def areas(learner: str, candidate: object, data: object) -> np.ndarray:
        """A lasso gets liblinear, the faster of its two solvers."""
        settings = [each | ({"solver": "liblinear"} if each.get("l1_ratio") else {}) for each in candidate.settings]
        grid = [{f"model__{key}": [value] for key, value in each.items()} for each in settings]
        folds = [(np.flatnonzero(part.training), np.flatnonzero(part.held)) for part in data.parts(5, 0)]
        tuner = model_selection.GridSearchCV(
            pipeline.Pipeline(steps[learner]), grid, scoring="roc_auc", cv=folds, refit=False
        )
        return tuner.fit(data.x, data.event).cv_results_["mean_test_score"]

    return _time_search(job, areas, warm=False)


def fit_command(job: Job) -> Timing:
    timing = run_command(job)
    assert (job.folder / "results/models/m").is_dir(), "the study had too few events for its model"
    return timing


def make_maps(job: Job) -> None:
    from trigone.io import write_tissue_map
    from trigone.simulate.cohorts import as_tissue_map, nests_map

    random, levels = np.random.default_rng(0), np.linspace(0, 1, job.size)
    sections = f'[analysis]\nmax_featured = 1\n[models.m]\nkind = "macrovision"\nendpoint = "os"\nepochs = {_EPOCHS}\n'
    patients = write_study(job.folder, levels, sections)
    list_images(job.folder, patients, paths := "maps/" + patients + ".ome.tif")
    for path, level in zip(paths, levels, strict=True):
        write_tissue_map(as_tissue_map(nests_map(random, level)[0]), job.folder / path)


def train(job: Job) -> None:
    import torch

    from trigone.core.outcome import Survival
    from trigone.io import read_tissue_map
    from trigone.risk.folds import stratified_folds
    from trigone.risk.model_settings import settings_of
    from trigone.risk.models.fitting import Fitter
    from trigone.risk.models.inputs import Image, Inputs
    from trigone.risk.models.kind import kind_of
    from trigone.risk.models.spec import ModelSpec

    table = pd.read_csv(job.folder / "clinical.csv", index_col=0)
    maps = {name: [Image(name, partial(read_tissue_map, job.folder / f"maps/{name}.ome.tif"))] for name in table.index}
    settings = settings_of({"kind": "macrovision", "endpoint": "os", "epochs": _EPOCHS})
    recipe = ModelSpec("m", settings, Survival(table["months"], table["died"] == 1))
    folds = pd.Series(stratified_folds(table["died"].to_numpy(), 0), table.index)
    kind_of(settings), torch.optim.AdamW([torch.zeros(1)]), torch.use_deterministic_algorithms(False)  # these import
    job.time(partial(Fitter({"m": Inputs(images={"maps": maps})}, device=job.device).fit, recipe, folds), once=True)


def plain_training(job: Job) -> None:
    import tifffile
    import torch

    from trigone.risk.kinds.macrovision import MacroNetwork

    table = (
        pd.read_csv(job.folder / "clinical.csv").sample(frac=0.8, random_state=0).sort_values("months", ascending=False)
    )
    network, died = MacroNetwork("quick", 8).to(job.device), torch.tensor(table["died"].to_numpy(), device=job.device)
    optimiser = torch.optim.AdamW(network.parameters(), 5e-3)

    def work() -> float:
        maps = np.stack([tifffile.imread(job.folder / f"maps/{name}.ome.tif") for name in table["patient"]])
        maps = torch.from_numpy(maps).to(job.device)
        for _ in range(_EPOCHS):
            for rows in torch.randperm(len(maps)).chunk(max(round(len(maps) / 32), 1)):
                risk = network.head(network.trunk(maps[rows := rows.sort().values]))[:, 0]
                optimiser.zero_grad()
                (loss := -((risk - risk.logcumsumexp(0)) * died[rows]).mean()).backward()
                optimiser.step()
        return loss.item()

    job.time(work, once=True)


def make_new_patients(job: Job) -> None:
    if not (model := job.folder.parent / "frozen").exists():
        _write_features(
            job, len(_FIVE), '[models.m]\nkind = "cox"\nendpoint = "os"\ninputs = ["features"]\n', "old", 200
        )
        trigone("run", job.folder / "old")
        shutil.copytree(job.folder / "old/results/models/m", model)
    make_patients(job)


def predict(job: Job) -> None:
    from trigone import Study

    found = job.time(lambda: Study(job.folder).predict(job.folder.parent / "frozen", device=job.device), once=True)
    job.units = found.predictions["patient"].nunique()


def plain_predict(job: Job) -> None:
    from lifelines import CoxPHFitter
    from matplotlib.figure import Figure

    def write_pages(patients: pd.DataFrame) -> None:
        for row, curve in model.predict_survival_function(patients).items():
            (figure := Figure()).add_subplot(xlabel="Months", ylabel="Survival").step(curve.index, curve)
            figure.savefig(svg := StringIO(), format="svg")
            (job.out / f"{row}.html").write_text(patients.loc[[row]].to_html() + svg.getvalue(), encoding="utf-8")

    table = _table(job)[[*_FIVE, "months", "died"]]
    model = CoxPHFitter(penalizer=0.1).fit(table, "months", "died")
    write_pages(table[:1])
    job.time(partial(write_pages, table[: job.sample(30)]))


_PATIENTS = 400, "patients", make_patients
# fmt: off
CASES = (
    Case("cox", *_PATIENTS, cox, "report", (Peer("R survival", _R_COX, "survival"),
         Peer("lifelines", lifelines_cox, "lifelines", slow=True)),
         about=f"{_FITS} fits of five covariates."),
    Case("bootstrap", *_PATIENTS, bootstrap, "report", (Peer("R survival", _R_BOOTSTRAP, "survival"),
         Peer("lifelines", lifelines_bootstrap, "lifelines", slow=True)),
         about="1,000 bootstrap C-indices."),
    Case("ensemble", 60, "patients", make_ensemble, search, fit_command, (Peer("scikit-learn", sklearn_search),),
         cli_does_more=True,
         about=f"Tuning five learners over the same {_DRAWS} settings and five folds, with 200 features. The command "
         "runs a study that nests this search in six fits."),
    Case("network", 60, "maps", make_maps, train, fit_command, (Peer("torch loop", plain_training, part=True),),
         about=f"One fit of the quick MacroVisionNet, {_EPOCHS} epochs. The baseline trains it with the maps in "
         "memory, but with no flips, choice of epoch or calibration. The command runs a study with six fits and "
         "saliency maps."),
    Case("predict", 30, "patients", make_new_patients, predict,
         lambda job: trigone("predict", job.folder.parent / "frozen", job.folder, "--device", job.device),
         (Peer("lifelines and matplotlib", plain_predict, "lifelines", part=True),), before=clear_results,
         about="A frozen Cox model: a page for each patient, and the validation report. The baseline writes only the "
         "pages."),
)
# fmt: on
