import osrbench


def test_conforms():
    osrbench.check_plugin("my-detector")
