"""Kafka values in the frame of a Schema Registry: a zero byte, the id of a schema in four, and the payload."""

import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.values.arrays import matches, whole

_HEADER = 5  # bytes
_JSON = r'(?s)^\x00.{4}\s*(\{\s*["}]|\[\s*[\]{])'
_AVRO = r"^(Obj\x01|\xc3\x01)"  # a container, or the encoding of a single object


def unframed(records: pa.Table, skip_bad_rows: bool, read_before: bool) -> pa.Table:
    """The records with JSON taken out of its frame. Binary formats are refused by name.

    With `skip_bad_rows` they are left to be set aside, if other records, here or `read_before`, are not binary.
    """
    values = whole(records["value"])
    framed, is_json = matches(values, r"(?s)^\x00.{4}"), matches(values, _JSON)
    binary = (framed & ~is_json) | matches(values, _AVRO)
    if binary.any() and not (skip_bad_rows and (read_before or not binary.all())):
        first = int(binary.argmax())
        schema = int.from_bytes(values[first].as_py()[1:_HEADER])
        what = f"Avro or Protobuf (schema {schema} of a Schema Registry)" if framed[first] else "Avro"
        raise InputError(
            f"{records['place'][first]} is {what}, and Tide reads JSON and delimited lines. Copy the topic to one of "
            "JSON, or decode it in Spark with from_avro or from_protobuf and give Tide each batch with foreachBatch."
        )
    if not is_json.any():
        return records
    values = pc.if_else(pa.array(is_json), pc.binary_replace_slice(values, 0, _HEADER, b""), values)
    return records.set_column(records.column_names.index("value"), "value", values)
