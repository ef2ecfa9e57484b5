encryptionsalt: v1:BJI2Bi0HnXk=:v1:mDBxoy8L6/+1IriF:j5o6aeKdSziyD5/fQKC+81F1Npmnig==
config:
  demo:password:
    secure: v1:JIVjYy9JVJJFlYPD:TKhJA0d0Y76CY2Ec927iqy51Z2vjbQ==
