name: uploads
runtime: nodejs
