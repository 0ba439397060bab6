# yaml-language-server: $schema=../manifest.schema.json
#
# rootguard run examples/manifest.yaml --verify 'test -s outputs/words.txt' \
#   -- sh -c 'wc -w inputs/brief.txt inputs/LICENSE > outputs/words.txt'
inputs:
  brief.txt:
    data: Count the words.
  LICENSE:
    from: ../LICENSE # relative to this file
outputs:
  words.txt: { type: text/plain, maxBytes: 10000 }
  "charts/*.png": { required: false }
deny: [.env, "*.pem"]
timeout: 5m
