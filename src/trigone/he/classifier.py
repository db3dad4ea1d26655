"""A tissue model loaded onto a device."""

from collections.abc import Callable, Iterable

from torch import Tensor, nn

from trigone.core.arrays import Floats
from trigone.core.errors import ModelError
from trigone.he.model import TissueModel
from trigone.nn.devices import choose_device
from trigone.nn.inference import Predictor
from trigone.nn.networks import Scaled, load_network


class Classifier:
    """Gives each tile's probabilities for the model's labels. `network` stands in for the folder's weights."""

    def __init__(self, model: TissueModel, device: str = "auto", *, network: nn.Module | None = None) -> None:
        self.model, config = model, model.config
        place = choose_device(device)
        if network is None:
            arguments = config.model_args | {"num_classes": config.num_classes}
            network = load_network(model.folder, config.architecture, model.input_px, **arguments)
        scaled = Scaled(network, config.pretrained_cfg.mean, config.pretrained_cfg.std)
        self.predictor = Predictor(scaled, model.input_px, place)

    def __call__(self, tiles: Iterable[Tensor], advance: Callable[[int], None] = lambda done: None) -> Floats:
        """Probabilities with a row for each tile. `tiles` are stacks on the predictor's device."""
        logits = self.predictor(tiles, advance)
        if not logits.isfinite().all():
            advice = "Its weights are damaged." if self.predictor.device.type == "cpu" else "Try --device cpu."
            raise ModelError(f"The model {self.model.folder.name} gives values that are not numbers. {advice}")
        return logits.softmax(1).numpy()
