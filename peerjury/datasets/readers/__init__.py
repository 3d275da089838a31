"""Reading tables and earlier runs into data sets."""
