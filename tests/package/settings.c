/* Prints a line for each setting: name, variable, default, whether it is per communicator, choices.
 */
#include "common/settings/settings.h"

#include <stdio.h>

int main(void)
{
    for (size_t i = 0; i < iccl_setting_count; i++) {
        const struct iccl_setting *setting = &iccl_setting_table[i];
        printf("%s|%s|%s|%s|", setting->name, setting->variable,
               setting->fallback ? setting->fallback : "",
               setting->flags & ICCL_SETTING_PER_COMM ? "yes" : "no");
        for (int j = 0; setting->choices && setting->choices[j]; j++)
            printf(" %s", setting->choices[j]);
        putchar('\n');
    }
    return 0;
}
