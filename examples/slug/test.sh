. ./slug.sh

got=$(slug "Ripe Pears")
if [ "$got" != ripe-pears ]; then
    echo "FAIL: slug gave $got, not ripe-pears"
    exit 1
fi
echo ok
