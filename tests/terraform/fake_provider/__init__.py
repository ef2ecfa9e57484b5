"""A Terraform provider whose cloud is a folder. `control.Fake` installs it and reads what it saw."""
