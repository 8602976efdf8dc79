# An MCP server that counts, and misbehaves as its argument or the tool called says.
echo "a banner, which is no message"
echo $$ >> started.txt
count=0
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply '{"content":[{"type":"text","text":"'"$1"'"}]}'; }
hang() { echo stuck >&2; echo > stuck.txt; sleep 120; }
repeat() { head -c "$1" /dev/zero | tr '\0' x; }
while read -r line; do
    id=${line#*'"id":'}
    id=${id%%,*}
    case $1$line in
    mute*) hang ;;
    crash*) echo "no token in $TOKEN" >&2; exit 7 ;;
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"counter","version":"1"}}' ;;
    stall*tools/list*) hang ;;
    endless*tools/list*) reply '{"tools":[],"nextCursor":"more"}' ;;
    *tools/list*'"cursor"'*) reply '{"tools":[{"name":"die"},{"name":"hang"},{"name":"token","annotations":{"readOnlyHint":true}}]}' ;;
    *tools/list*)
        echo listed >> listed.txt
        [ "$1" = slow ] && sleep 10
        reply '{"tools":[{"name":"count","inputSchema":{"type":"object"}}],"nextCursor":"2"}' ;;
    *'"name":"count"'*) count=$((count + 1)); say $count ;;
    *'"name":"token"'*) say "$TOKEN|$OPENAI_API_KEY" ;;
    *'"name":"flood"'*) repeat 2000000 >&2; say "$(repeat 2000000)" ;;
    *'"name":"huge"'*) repeat 17000000 ;;
    *'"name":"exact"'*) reply '{"content":[],"structuredContent":{"z":9007199254740993,"a":1}}' ;;
    *'"name":"fail"'*) reply '{"isError":true,"content":[{"type":"text","text":"no such row"}]}' ;;
    *'"name":"die"'*) echo "out of luck" >&2; exit 3 ;;
    *'"name":"leave"'*) say bye; exit ;;
    *'"name":"hang"'*) hang ;;
    *tools/call*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"unknown tool"}}\n' "$id" ;;
    esac
done
