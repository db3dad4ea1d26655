"""Whether a network's weights may be copied into a risk model, which its owner will share. Nothing here imports torch.

Weights are copied only if that is known to be allowed. The licence in a folder's configuration does not show it, since
timm copies that from the architecture's first weights into whatever is saved later.
"""

from collections.abc import Mapping
from typing import Any

from trigone.nn.folder import WEIGHTS, ModelFolder

REDISTRIBUTABLE = "redistributable"  # the key of `config.json` in which a folder's owner says so

_PERMISSIVE = ("apache-2.0", "mit", "bsd-3-clause", "cc-by-4.0")
_APACHE = ("timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k")  # their configurations omit the licence


def is_permissive(licence: object) -> bool:
    """Whether a licence, as timm spells it, lets anyone pass the weights on within a work under other terms."""
    return str(licence).lower() in _PERMISSIVE


def is_redistributable(folder: ModelFolder, config: Mapping[str, Any]) -> bool:
    """Whether the configuration says so, or timm published the weights under a permissive licence."""
    if folder.weights_file != WEIGHTS:  # a frozen model holds no pickles
        return False
    if REDISTRIBUTABLE in config:
        return config[REDISTRIBUTABLE] is True
    if not folder.repository.startswith("timm/"):
        return False
    return folder.repository in _APACHE or is_permissive(config["pretrained_cfg"].get("license"))
