.ci/debian.sh tmux maven python3-venv python3-pip curl openssl
ROOTGUARD_TESTS=all npx vitest run test/shell/*.ci.test.js
