import gc

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # As the command line does.
