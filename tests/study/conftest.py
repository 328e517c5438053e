from tests.lpips_fixtures import offline, weights

__all__ = ["offline", "weights"]
