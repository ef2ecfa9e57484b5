remote_state {
  backend  = "local"
  config   = { path = "${get_terragrunt_dir()}/terraform.tfstate" }
  generate = { path = "backend.tf", if_exists = "overwrite" }
}

terraform {
  after_hook "publish" {
    commands = ["apply"]
    execute  = ["sh", "-c", "tofu output -json | purlin env import platform/dns --terraform-output - --prefix TF_VAR_"]
  }
}
