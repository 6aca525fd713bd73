#include "core/alarms.h"

#include <stddef.h>

static void alarm_adopt(alarm_node *parent, alarm_node *child) {
    child->next = parent->child;
    child->back = parent;
    if (parent->child) parent->child->back = child;
    parent->child = child;
}

static alarm_node *alarms_meld(alarm_node *first, alarm_node *second) {
    if (!first || !second) return first ? first : second;
    alarm_node *sooner = second->due_ns < first->due_ns ? second : first;
    alarm_adopt(sooner, sooner == first ? second : first);
    return sooner;
}

/* Melds siblings in pairs from the left, and then the pairs from the right. */
static alarm_node *alarms_meld_siblings(alarm_node *first) {
    alarm_node *pairs = NULL;
    while (first) {
        alarm_node *second = first->next;
        alarm_node *rest = second ? second->next : NULL;
        alarm_node *pair = alarms_meld(first, second);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    alarm_node *all = NULL;
    for (alarm_node *next; pairs; pairs = next) {
        next = pairs->next;
        all = alarms_meld(all, pairs);
    }
    return all;
}

static void alarms_merge_in(alarms *self, alarm_node *tree) {
    alarm_node *root = alarms_meld(self->top.child, tree);
    self->top.child = NULL;
    if (root) alarm_adopt(&self->top, root);
}

void bobbin__alarms_add(alarms *self, alarm_node *node) {
    node->child = NULL;
    alarms_merge_in(self, node);
}

void bobbin__alarms_remove(alarms *self, alarm_node *node) {
    *(node->back->child == node ? &node->back->child : &node->back->next) = node->next;
    if (node->next) node->next->back = node->back;
    node->back = NULL;
    alarms_merge_in(self, alarms_meld_siblings(node->child));
}
