// Calls into library.c.
void library_entry(void);

int main(void)
{
    library_entry();
}
