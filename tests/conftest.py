import os

from hypothesis import HealthCheck, Phase, settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its checks
os.environ["MPLBACKEND"] = "Agg"

# Seeded, and with no deadline because the first example compiles the kernels.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],  # explaining a failure takes minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
