"""Reading and editing an app table's rows without SQL. Its own SQL calls the table `t`."""
