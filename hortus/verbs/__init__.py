"""The verbs that come with Hortus, one to a module. `hortus.cli.verbs` names them."""
