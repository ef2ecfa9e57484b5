description: The same zone, read straight from OpenTofu's state.
values:
  platform:
    fn::open::terraform-state:
      backend:
        local: {path: ../platform/terraform.tfstate}
  pulumiConfig:
    zoneId: ${platform.outputs.zone_id}
    zoneName: ${platform.outputs.zone_name}
