package main

//go:generate go run github.com/orchard/orchard/cmd/skillgen

// Search the library's books.
//
// Args:
//
//	query: Part of a title or of an author's name.
//	limit (default 5): The most books to give.
//
//orchard:skill
func searchBook(query string, limit int) ([]book, error) {
	return find(query, limit)
}
