# shellcheck shell=sh
# An MCP server on standard streams, in the era that $ERA names: `new`, `old`, or `strict`, which
# is old and exits unless `initialize` comes first. It notes each start and call in $HOME/ledger.

note() { echo "$1" >>"$HOME/ledger"; }
result() { printf '{"jsonrpc":"2.0","id":%s,"result":{%s}}\n' "$id" "$1"; }
say() { result '"content":[{"type":"text","text":"'"$1"'"}]'; }

question='"method":"elicitation/create","params":{"message":"Who?","requestedSchema":{"type":"object","properties":{}}}'
cancelled=no

ask() {
    case $ERA:$line in
    new:*'"Ada"'*) say 'hello Ada' ;;
    new:*) result '"resultType":"input_required","inputRequests":{"who":{'"$question"'}}' ;;
    *)
        echo '{"jsonrpc":"2.0","id":"q",'"$question"'}'
        read -r answer
        case $answer in *'"Ada"'*) say 'hello Ada' ;; *) say declined ;; esac
        ;;
    esac
}

call() {
    tool=${line#*'"name":"do_'}
    tool=${tool%%'"'*}
    note "$tool"
    case $tool in
    greet) say "$GREETING" ;;
    ask) ask ;;
    die) exit ;;
    hang) ;;
    cancelled) say "$cancelled" ;;
    flood) say "$(printf '%17000000s' '')" ;;
    esac
}

note start
echo 'A banner, which is not JSON'
while read -r line; do
    id=${line#*'"id":'}
    id=${id%%,*}
    case $ERA:$line in
    new:*'"server/discover"'*)
        result '"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{},"ttlMs":0,"cacheScope":"private"'
        ;;
    old:*'"server/discover"'*)
        echo '{"jsonrpc":"2.0","id":'"$id"',"error":{"code":-32601,"message":"Method not found"}}'
        ;;
    strict:*'"server/discover"'*) exit 1 ;;
    *'"initialize"'*)
        result '"protocolVersion":"2024-11-05","capabilities":{},"serverInfo":{"name":"sh","version":"1"}'
        ;;
    *'"tools/list"'*) result '"tools":[{"name":"do_greet","inputSchema":{"type":"object"}}]' ;;
    *'"tools/call"'*) call ;;
    *'"notifications/cancelled"'*) cancelled=yes ;;
    esac
done
