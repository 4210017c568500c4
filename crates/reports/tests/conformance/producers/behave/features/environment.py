def after_scenario(context, scenario):
    if "after_fails" in scenario.tags:
        raise OSError("port stuck")
