from tests.lpips_fixtures import alex_weights, offline, weights

__all__ = ["alex_weights", "offline", "weights"]
