"""A final answer that is a JSON value, valid by the schema that a client gave with the input."""

from evener_tui.protocol.events import OutputRequested
from evener_tui.session.feature import Feature
from evener_tui.session.runtime import Runtime


def feature_for(session: Runtime) -> Feature[Runtime] | None:
    if OutputRequested not in map(type, session.store.events):
        return None
    from evener_tui.features.output_schema.feature import OutputFeature

    return OutputFeature(session)
