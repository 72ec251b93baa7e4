"""Spark moves the data, and recproof's own batch functions do the work. It needs the extra."""

from recproof.errors import import_extra

import_extra("pyspark", "spark")
import_extra("pyarrow", "spark")
