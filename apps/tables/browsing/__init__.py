"""Looking through an app table and editing it by hand. Its SQL calls the table `t`."""
