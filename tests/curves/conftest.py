def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write the loss curves anew")
