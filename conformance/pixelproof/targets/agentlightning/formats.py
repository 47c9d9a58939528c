"""The data formats that the audit reads."""

from pixelproof.model.data_format import DataFormat

FORMATS: tuple[DataFormat, ...] = ()
