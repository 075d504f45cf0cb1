"""What features declare must exist, since nothing imports it until it is used."""

from importlib import import_module
from pkgutil import iter_modules, resolve_name

import click

from demur import features, registry
from demur.cases.protocol import find_protocol


def test_every_feature_folder_is_listed():
    folders = {module.name for module in iter_modules(features.__path__, "demur.features.")}
    assert folders == set(registry.PACKAGES)


def test_every_import_string_names_what_it_should():
    for command in registry.COMMANDS.values():
        assert isinstance(resolve_name(command.target), click.Command)
    for tool in registry.TOOLS.values():
        assert {tool.name, tool.hints} <= set(dir(import_module(tool.module)))
    for name in registry.PROTOCOLS:
        assert find_protocol(name).name == name
    for name in registry.HOOKS:
        assert registry.find_hook(name)
        kind, _, protocol = name.partition(":")
        assert kind == "job" or protocol in ("", *registry.PROTOCOLS)


def test_no_two_features_declare_the_same_name():
    for kind in ("commands", "tools", "protocols", "hooks"):
        declared = sum(len(getattr(feature, kind)) for feature in registry.FEATURES)
        assert declared == len(getattr(registry, kind.upper()))
