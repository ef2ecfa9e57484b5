"""The provider's answers. Their field numbers are the same in both protocols.

Faults, set with `Cloud.fault`:

    invalid-plan     a plan has another size than the config
    broken-plan      an apply gives another size than the plan
    partial          an apply does its work, and returns an error with the state
    refuse           an apply does nothing, and returns an error
    quote            likewise, with the password in the error, and the config in a log entry as Go writes JSON
    hang             an apply does its work, and then waits for Stop
    panic            an apply dies as a Go program does
    chatter          an apply writes far more to stderr than a pipe holds
    no-shrink        a plan that lowers the size is refused
    read-fails       a read returns an error
    read-late        a read does not see the object yet
    ignore-shutdown  the process stays when it is told to end
"""

import copy
import json
import os
import re
import secrets
import sys
import threading

from . import schema
from .schema import object_type, schema_message, visit
from .values import UNKNOWN, Refusal, pack, unpack

ERROR, WARNING = 1, 2
REPLACING = ["name", "name_prefix", "kind"]
# What Terraform's older SDK puts in place of null.
EMPTY = {"note": "", "tags": {}}


class Provider:
    def __init__(self, cloud, name, protocol, schema_version, legacy):
        self.cloud, self.protocol, self.version, self.legacy = cloud, protocol, schema_version, legacy
        self.resources = {f"{name}_{key}": each for key, each in schema.resources(protocol, schema_version).items()}
        self.data_sources = {f"{name}_{key}": each for key, each in schema.DATA_SOURCES.items()}
        self.zone = None
        self.stopped = threading.Event()

    def get_schema(self, _):
        self.cloud.record("schema")
        return {
            1: schema_message(schema.PROVIDER, self.protocol),
            2: [{1: key, 2: schema_message(each, self.protocol, self.version)} for key, each in self.resources.items()],
            3: [{1: key, 2: schema_message(each, self.protocol)} for key, each in self.data_sources.items()],
            6: {1: True, 2: True},
        }

    def get_identity_schemas(self, _):
        self.cloud.record("identity-schema")
        return {1: [{1: key, 2: {2: {1: "key", 2: '"string"', 3: True}}} for key in self.resources]}

    def validate_provider(self, request):
        config = unpack(request.message(1), object_type(schema.PROVIDER))
        return {1: pack(config)} if self.protocol == 5 else {}

    def configure(self, request):
        config = unpack(request.message(2), object_type(schema.PROVIDER))
        self.cloud.record("configure", config=config)
        if UNKNOWN not in config.values():
            self.zone = config["zone"] or "home"
        return {}

    def validate(self, request):
        fields, config = self._values(request, 2)
        self.cloud.record("validate", config=config)
        _require(config, fields)
        if config.get("passcode_wo") and not request.message(3).number(2):
            raise Refusal("this client cannot handle write-only attributes")
        if config["name"] and config.get("name_prefix"):
            raise Refusal("name conflicts with name_prefix")
        return {1: {1: WARNING, 2: "the antique kind is deprecated"}} if config.get("kind") == "antique" else {}

    def upgrade(self, request):
        (fields,) = self._values(request)
        state = json.loads(request.message(3).bytes(1))
        self.cloud.record("upgrade", version=request.number(2), state=state)
        # Like the older SDK, it accepts a version from the future.
        if request.number(2) < self.version:
            state["address"] = state.get("location")
        return {1: pack({name: state.get(name) for name in fields})}

    def upgrade_identity(self, request):
        return {1: {1: pack(json.loads(request.message(3).bytes(1)))}}

    def plan(self, request):
        fields, prior, proposed, config = self._values(request, 2, 3, 4)
        identity, private = _identity(request, 8), _new_private()
        self.cloud.record(
            "plan",
            prior=prior,
            proposed=proposed,
            config=config,
            private=request.bytes(5).hex(),
            identity=identity,
            new_private=private.hex(),
        )
        self._need_configuration()
        planned = proposed and self._planned(fields, prior, proposed)
        if self.cloud.fault == "no-shrink" and prior and planned and planned["size"] < prior["size"]:
            raise Refusal("the size cannot be lowered")
        if prior and planned:
            replacing = [name for name in REPLACING if planned.get(name) != prior.get(name)]
        else:
            # The older SDK says this of every create.
            replacing = ["id"] if planned and "id" in fields else []
        paths = [{1: {1: name}} for name in replacing]
        return {1: pack(planned), 2: paths, 3: private, 5: self.legacy, 7: identity and {1: pack(identity)}}

    def _planned(self, fields, prior, proposed):
        planned = copy.deepcopy(proposed)
        for holder, name, field in visit(planned, fields):
            if field.has("write_only"):
                holder[name] = None
            elif field.has("computed") and holder[name] is None:
                holder[name] = UNKNOWN
        self._default_kind(planned)
        if self.legacy and prior:
            planned |= {name: empty for name, empty in EMPTY.items() if prior.get(name) == empty and not planned[name]}
        if prior and "stamp" in fields and _ordered(planned, fields) != _ordered(prior, fields):
            planned["stamp"] = UNKNOWN
        if self.cloud.fault == "invalid-plan":
            planned["size"] += 1
        return planned

    def apply(self, request):
        fields, prior, planned, config = self._values(request, 2, 3, 4)
        fault, private = self.cloud.fault, _new_private()
        self.cloud.record(
            "delete" if planned is None else "update" if prior else "create",
            prior=prior,
            planned=planned,
            config=config,
            private=request.bytes(5).hex(),
            identity=_identity(request, 7),
            new_private=private.hex(),
        )
        self._need_configuration()
        if fault == "panic":
            _panic("assignment to entry in nil map")
        if fault == "chatter":
            sys.stderr.write('{"@level":"trace","@message":"idle chatter"}\n' * 50_000)
        if fault == "refuse":
            return {1: pack(prior), 2: request.bytes(5), 3: {1: ERROR, 2: "over quota", 3: "ask for more things"}}
        if fault == "quote":
            logged = re.sub("[&<>]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(config, ensure_ascii=False))
            print(f"[DEBUG] applying with {logged}", file=sys.stderr, flush=True)
            return {1: pack(prior), 2: request.bytes(5), 3: {1: ERROR, 2: f"will not take {config['password']}"}}
        if planned is None:
            self.cloud.remove(_key(prior))
            return {1: pack(None)}
        if UNKNOWN in json.dumps(config):
            raise Refusal("an apply got an unknown value in its config")
        state = self._resolved(fields, planned)
        if fault == "broken-plan":
            state["size"] += 1
        self.cloud.put(_key(state), state)
        if fault == "hang":
            self.stopped.wait()
        error = {1: ERROR, 2: "never became ready"} if fault in ("partial", "hang") else None
        return {1: pack(state), 2: private, 3: error, 4: self.legacy, 5: _identity_message(state)}

    def _resolved(self, fields, planned):
        state = copy.deepcopy(planned)
        for holder, name, _ in visit(state, fields):
            if holder[name] == UNKNOWN:
                prefix = {"location": self.zone, "address": self.zone, "name": state.get("name_prefix")}.get(name)
                holder[name] = f"{prefix or name}.{secrets.token_hex(8)}"
        if self.legacy and state["note"] is None:
            state["note"] = ""
        return state

    def read(self, request):
        fields, current = self._values(request, 2)
        private, identity = request.bytes(3), _identity(request, 6)
        self.cloud.record("read", current=current, private=private.hex(), identity=identity)
        self._need_configuration()
        if self.cloud.fault == "read-fails":
            raise Refusal("access denied")
        live = None if self.cloud.fault == "read-late" else self.cloud.get(_key(current))
        if live is None:
            return {1: pack(None)}
        state = {name: live.get(name, current[name]) for name in fields}
        self._default_kind(state)
        # Neither of these is drift.
        for holder, name, field in visit(state, fields):
            if field.nesting == "set" and holder[name]:
                holder[name].reverse()
        if self.legacy and "tags" in fields and state["tags"] is None:
            state["tags"] = {}
        return {1: pack(state), 3: private, 5: _identity_message(state)}

    def import_state(self, request):
        """As with real providers, only the read that follows finds out whether the object exists."""
        (fields,) = self._values(request)
        self.cloud.record("import", id=request.text(2))
        state = {name: [] if field.block and field.nesting != "single" else None for name, field in fields.items()}
        state["id" if "id" in fields else "name"] = request.text(2)
        return {1: {1: request.text(1), 2: pack(state), 3: _new_private(), 4: _identity_message(state)}}

    def validate_data(self, request):
        fields, config = self._values(request, 2, among=self.data_sources)
        _require(config, fields)
        return {}

    def read_data(self, request):
        _, config = self._values(request, 2, among=self.data_sources)
        self.cloud.record("data", config=config)
        self._need_configuration()
        found = {"upper_text": config["input_text"].upper(), "zone": self.zone, "token": secrets.token_hex(8)}
        return {1: pack(config | found)}

    def stop(self, _):
        self.cloud.record("stop")
        self.stopped.set()
        return {}

    def _values(self, request, *numbers, among=None):
        """The fields of the type that the request names, and then the values with these field numbers."""
        fields = (among or self.resources).get(request.text(1))
        if fields is None:
            raise Refusal(f"no type {request.text(1)}")
        return fields, *(unpack(request.message(number), object_type(fields)) for number in numbers)

    def _default_kind(self, state):
        """From version 2 on there is a default, which a read fills in and an upgrade does not."""
        if self.version >= 2 and state.get("kind", "") is None:
            state["kind"] = "standard"

    def _need_configuration(self):
        if self.zone is None:
            self.cloud.record("unconfigured")
            _panic("nil pointer dereference")


def _require(config, fields):
    for holder, name, field in visit(config, fields):
        if field.has("required") and holder[name] is None:
            raise Refusal(f"{name} is required")


def _ordered(state, fields):
    state = copy.deepcopy(state)
    for holder, name, field in visit(state, fields):
        if field.nesting == "set" and isinstance(holder[name], list):
            holder[name].sort(key=lambda each: json.dumps(each, sort_keys=True))
    return state


def _key(state):
    return state.get("id") or state["name"]


def _identity(request, number):
    return unpack(request.message(number).message(1), object_type(schema.IDENTITY))


def _identity_message(state):
    return {1: pack({"key": _key(state)})}


def _new_private():
    """Neither JSON nor UTF-8, and different each time."""
    return b"\xff\x00" + secrets.token_bytes(6)


def _panic(reason):
    print(f"panic: {reason}\n\ngoroutine 7 [running]:\nmain.apply()", file=sys.stderr, flush=True)
    os._exit(2)
