encryptionsalt: v1:7Vz4szzCW6Y=:v1:KT/3ISZd8bi+BMP7:lqKmQOGjMbPqyr+4OT1B/PPbZy64jw==
config:
  demo:password:
    secure: v1:9vFYxw+oPgZf4Rbc:yRreA/mySAC07BecToRNOuko9R8yPA==
