# The agonize plugin loads through its entry point. The harness's own tests also drive pytest itself.
pytest_plugins = ["pytester"]
