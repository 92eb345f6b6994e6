"""Discovery of plugins and their stages. A broken plugin is reported, and the others still load."""

import importlib.metadata
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from topicflow.engine import hooks
from topicflow.engine.code_hash import hash_code
from topicflow.engine.local_plugins import import_plugin_file
from topicflow.engine.stage import Stage
from topicflow.errors import UserError
from topicflow.formatting import format_unknown_name
from topicflow.log import logger

type LocalPlugin = Path | str | ModuleType | Stage


@dataclass
class Plugin:
    """What `topicflow plugins` lists about one plugin."""

    name: str
    package: str
    version: str | None
    stages: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Registry:
    """A set of plugins, with their stages and hook implementations."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("topicflow")
        self.manager.add_hookspecs(hooks)
        self.plugins: list[Plugin] = []
        self.stages: dict[str, Stage] = {}

    def get_stage(self, name: object) -> Stage:
        """Return the stage called `name`, or raise UserError."""
        if isinstance(name, str) and name in self.stages:
            return self.stages[name]
        raise UserError(format_unknown_name("stage", name, sorted(self.stages)) + self._format_problems())

    def get_default_stage(self, role: str) -> Stage:
        """Return the first registered stage that declares `role`, or raise UserError."""
        for stage in self.stages.values():
            if stage.role == role:
                return stage
        raise UserError(f"no installed stage has the role {role!r}{self._format_problems()}")

    def collect(self, hook: str) -> list[Any]:
        """Return the items of all lists that the implementations of `hook` return, the earliest plugin's first."""
        return [item for items in reversed(getattr(self.manager.hook, hook)()) for item in items]

    def hash_hooks(self, *hooks: str) -> list[str]:
        """Return the code digest of each implementation of `hooks`."""
        return [hash_code(item.function) for hook in hooks for item in getattr(self.manager.hook, hook).get_hookimpls()]

    def call_hook(self, hook: str, **arguments: Any) -> Any:
        """Return the first result of the implementations of `hook` that is not None, or raise UserError."""
        if (result := getattr(self.manager.hook, hook)(**arguments)) is None:
            raise UserError(f"no installed plugin handles this call of {hook}{self._format_problems()}")
        return result

    def emit_event(self, hook: str, **event: Any) -> None:
        """Call each implementation of `hook`. An exception in one is logged, and the run continues."""
        for listener in getattr(self.manager.hook, hook).get_hookimpls():
            try:
                listener.function(*(event[name] for name in listener.argnames))
            except Exception as error:
                logger.warning(f"Plugin {listener.plugin_name!r} failed in {hook}: {_format_exception(error)}")

    def with_plugins(self, sources: Iterable[LocalPlugin]) -> Registry:
        """Return a registry that also has these local plugins. They were requested, so a problem raises UserError."""
        if not (sources := list(sources)):
            return self
        registry = Registry()
        registry.plugins, registry.stages = list(self.plugins), dict(self.stages)
        for name, module in self.manager.list_name_plugin():
            registry.manager.register(module, name)
        for source in sources:
            plugin = registry._register_local(source)
            if plugin.problems:
                raise UserError(f"plugin {plugin.name!r} {plugin.problems[0]}")
        return registry

    def register_plugin(self, plugin: Plugin, load: Callable[[], Any]) -> Plugin:
        """Register the module that `load` returns, and record its stages and problems in `plugin`."""
        namesakes = [other.package for other in self.plugins if other.name == plugin.name]
        self.plugins.append(plugin)
        if namesakes:
            plugin.problems.append(f"from {plugin.package} is not loaded: {namesakes[0]} has a plugin of that name")
            return plugin
        try:
            self.manager.register(module := load(), plugin.name)
            self.manager.check_pending()
            plugin.commands = [command.name for command in self._collect_from(module, "topicflow_commands")]
            self._register_stages(plugin, self._collect_from(module, "topicflow_stages"))
        except (Exception, SystemExit) as error:
            if self.manager.has_plugin(plugin.name):
                self.manager.unregister(name=plugin.name)
            plugin.problems.append(f"failed to load: {_format_exception(error)}")
        return plugin

    def _collect_from(self, module: Any, hook: str) -> list[Any]:
        implementations = getattr(self.manager.hook, hook).get_hookimpls()
        return [item for hook in implementations if hook.plugin is module for item in hook.function() or ()]

    def _register_local(self, source: LocalPlugin) -> Plugin:
        if isinstance(source, Stage):
            self._register_stages(plugin := Plugin(source.name, "local", None), [source])
            return plugin
        if isinstance(source, ModuleType):
            return self.register_plugin(Plugin(source.__name__, "local", None), lambda: source)
        path = Path(source).absolute()
        return self.register_plugin(Plugin(path.name, "local", None), partial(import_plugin_file, path))

    def _register_stages(self, plugin: Plugin, stages: list[Stage]) -> None:
        for stage in stages:
            if not isinstance(stage, Stage):
                raise TypeError(f"topicflow_stages returned {stage!r}, which lacks the @tf.stage decorator")
            stage.check_signature()
        for stage in stages:
            if self.stages.setdefault(stage.name, stage) is stage:
                plugin.stages.append(stage.name)
            else:
                owner = next((other.name for other in self.plugins if stage.name in other.stages), "another")
                plugin.problems.append(f"has a stage {stage.name!r}, which is not used: plugin {owner!r} has that name")

    def _format_problems(self) -> str:
        return "".join(f"; plugin {plugin.name!r} {problem}" for plugin in self.plugins for problem in plugin.problems)


@cache
def get_installed_registry() -> Registry:
    """Return the plugins of the `topicflow` entry-point group. In a name clash, topicflow's own distribution wins."""
    registry = Registry()
    describe_distribution = cache(lambda dist: (dist.name, dist.version))  # each access parses a file
    discovered = [
        (Plugin(entry.name, *describe_distribution(entry.dist)), entry.load)
        for entry in importlib.metadata.entry_points(group="topicflow")
    ]
    for plugin, load in sorted(discovered, key=lambda pair: (pair[0].package != "topicflow", pair[0].package)):
        for problem in registry.register_plugin(plugin, load).problems:
            logger.warning(f"Plugin {plugin.name!r} {problem}")
    return registry


def _format_exception(error: BaseException) -> str:
    """Return the type and message of `error`, with its innermost location outside the core."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    external = [frame for frame in frames if not Path(frame.filename).is_relative_to(Path(__file__).parents[1])]
    location = f" ({Path(external[-1].filename).name}, line {external[-1].lineno})" if external else ""
    return f"{type(error).__name__}: {error}{location}"
