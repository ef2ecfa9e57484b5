provider "aws" {
  region = "us-east-1"
}

variable "zone_id" {
  type = string
}

variable "zone_name" {
  type = string
}

resource "aws_route53_record" "shop" {
  zone_id = var.zone_id
  name    = "shop.${var.zone_name}"
  type    = "A"
  ttl     = 300
  records = ["192.0.2.10"]
}
