/* A circular, doubly linked, intrusive list. A list is a node that stands for its own ends. */
#ifndef BOBBIN_BASE_LIST_H
#define BOBBIN_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct list_node {
    struct list_node *next, *prev;
} list_node;

static inline void list_init(list_node *list) {
    list->next = list->prev = list;
}

static inline bool list_is_empty(const list_node *list) {
    return list->next == list;
}

static inline void list_append(list_node *list, list_node *node) {
    node->next = list;
    node->prev = list->prev;
    list->prev->next = node;
    list->prev = node;
}

static inline void list_prepend(list_node *list, list_node *node) {
    list_append(list->next, node);
}

/* Leaves node->next NULL, so a zeroed or removed node can be told from a linked one. */
static inline void list_remove(list_node *node) {
    node->prev->next = node->next;
    node->next->prev = node->prev;
    node->next = NULL;
}

/* Moves all of `from` to the end of `list`. */
static inline void list_splice(list_node *list, list_node *from) {
    if (list_is_empty(from)) return;
    from->next->prev = list->prev;
    list->prev->next = from->next;
    from->prev->next = list;
    list->prev = from->prev;
    list_init(from);
}

#define LIST_EACH(node, list) for (list_node * (node) = (list)->next; (node) != (list); (node) = (node)->next)

#endif
