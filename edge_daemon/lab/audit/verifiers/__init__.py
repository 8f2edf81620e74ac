"""Every speaker verifier that attacks shreds. To add one, write its file and name it here."""

from functools import partial

from edge_daemon.lab.audit.verifier import Maker
from edge_daemon.lab.audit.verifiers.gmm import GmmUbm
from edge_daemon.lab.audit.verifiers.ivector import IVectors
from edge_daemon.lab.audit.verifiers.jfa import JointFactorAnalysis
from edge_daemon.lab.audit.verifiers.rawnet import RawNet2
from edge_daemon.lab.audit.verifiers.resemblyzer import Resemblyzer
from edge_daemon.lab.audit.verifiers.resnet import MetaResNet34
from edge_daemon.lab.audit.verifiers.sincnet import SincXVectors
from edge_daemon.lab.audit.verifiers.wpe import DereverberatedXVectors, NarrowXVectors
from edge_daemon.lab.audit.verifiers.xvector import XVectors

# Each is seeded by its name.
VERIFIERS: dict[str, Maker] = {
    "gmm_ubm": GmmUbm,
    **{f"gmm_ubm_{norm}norm": partial(GmmUbm, norm=norm) for norm in ("z", "t", "zt")},
    "jfa": JointFactorAnalysis,
    "ivector": IVectors,
    "xvector": XVectors,
    "xvector_8k": NarrowXVectors,
    "xvector_8k_wpe": DereverberatedXVectors,
    "sincnet_xvector": SincXVectors,
    "rawnet2": RawNet2,
    "resnet34_meta": MetaResNet34,
    "resemblyzer": Resemblyzer,
}
# Besides the fusion of them all.
FUSIONS = {"xvector_wpe_fusion": ("xvector", "xvector_8k", "xvector_8k_wpe")}
