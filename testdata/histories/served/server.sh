while read -r line; do
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"tree","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"name","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"oak"}]}' ;;
    *) continue ;;
    esac
    id=${line#*'"id":'}
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%,*}" "$result"
done
