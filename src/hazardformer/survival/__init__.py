"""Classical survival statistics that both the models and the evaluation build on."""
