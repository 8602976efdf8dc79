# slug TITLE prints a title as a part of a URL.
slug() {
    printf '%s\n' "$1" | tr ' ' '-'
}
