"""From an object as another scheduler has it to the same in Moorage's own form, as plain data.

What cannot be translated becomes an own object too, with its refusal in the place of its spec. So
it counts as listed, and a client can send it on to be rejected, knowing only Moorage's kinds.
"""

import msgspec

from moorage.wire.diagnosis import REFUSAL, diagnose
from moorage.wire.foreign.base import Data, ForeignSpec
from moorage.wire.foreign.claim_versions import in_current_shape
from moorage.wire.foreign.kinds import VOLCANO_GROUP, Translation, group_of, translation_of
from moorage.wire.foreign.volcano import ROOT


def own_form(subject: Data) -> Data:
    """The object itself, if there is nothing to translate."""
    kind, meta = subject.get("kind"), _mapping(subject.get("metadata"))
    if kind in ("ResourceSlice", "ResourceClaim"):
        return in_current_shape(subject)
    translation = isinstance(kind, str) and translation_of(kind, subject.get("apiVersion"))
    if not translation or is_volcanos_root(subject):
        return subject
    try:
        own = read_spec(translation, subject).translate(str(meta.get("name")))
        spec = msgspec.to_builtins(own)
    except ValueError as error:
        spec = REFUSAL + str(error).lstrip(".")
    named = {key: meta[key] for key in ("name", "namespace", "uid") if key in meta}
    return {"kind": translation.kind, "metadata": named, "spec": spec}


def read_spec(translation: Translation, subject: Data) -> ForeignSpec:
    spec = subject.get("spec", {})
    try:
        return msgspec.convert(spec, translation.spec, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(diagnose(error, spec, within="spec")) from None


def is_volcanos_root(subject: Data) -> bool:
    name, group = _mapping(subject.get("metadata")).get("name"), group_of(subject.get("apiVersion"))
    return (group, subject.get("kind"), name) == (VOLCANO_GROUP, "Queue", ROOT)


def _mapping(value: object) -> Data:
    return value if isinstance(value, dict) else {}
