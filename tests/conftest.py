from hypothesis import settings

# The same examples in every run. `make test-fresh-seeds` tries many new ones.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=300)
settings.register_profile("explore", database=None, deadline=None, max_examples=5000)
settings.load_profile("seeded")
